/* Each processor supplies a `mark`. The searches are written once, and compiled around each. */
#include "sensor/secret/unwrap/byte_class.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__AARCH64EL__)
#include <arm_neon.h>
#endif

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define FULL_ROW 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255

enum { BLOCK = CLASS_BLOCK, DOUBLINGS = 5, WIDE = 8 };

_Static_assert(CLASS_PART_BLOCKS % WIDE == 0 && CLASS_RUN_MAX <= BLOCK / 2, "for map_runs");

const struct byte_class class_ascii = {{{FULL_ROW}, {0}}};
struct class_search class_searches[4];

void
class_add_each(struct byte_class *class, const char *characters)
{
	while (*characters != '\0')
		class_add(class, (uint8_t)*characters++);
}

/*
 * A bit for each of `size` bytes that is of the class, the first lowest. `size` is 1 to BLOCK.
 * `is_ascii` promises that the class has no other bytes, which may save a look-up.
 */
typedef uint64_t marker(
    const struct byte_class *class, const uint8_t *bytes, size_t size, bool is_ascii);

ALWAYS_INLINE uint64_t
first_bits(size_t count)
{
	return UINT64_MAX >> (BLOCK - count);
}

/* For a `mark` that always reads a whole block. */
ALWAYS_INLINE const uint8_t *
padded(const uint8_t *bytes, size_t size, uint8_t room[BLOCK])
{
	return size == BLOCK ? bytes : memcpy(memset(room, 0, BLOCK), bytes, size);
}

ALWAYS_INLINE uint64_t
mark_at(marker *mark, const struct byte_class *class, struct cursor bytes, size_t at)
{
	size_t left = bytes.left - at;

	if (__builtin_expect(left >= BLOCK, 1))
		return mark(class, bytes.at + at, BLOCK, false);
	if (bytes.left >= BLOCK)
		return mark(class, bytes.at + bytes.left - BLOCK, BLOCK, false) >> (BLOCK - left);
	return mark(class, bytes.at + at, left, false);
}

/* Shifts which, applied in turn, leave the bits that begin `least` in a row. */
ALWAYS_INLINE void
plan_steps(unsigned least, unsigned steps[DOUBLINGS])
{
#pragma GCC unroll 5
	for (unsigned i = 0, length = 1; i < DOUBLINGS; length += steps[i++])
		steps[i] = LESSER(length, least - length);
}

ALWAYS_INLINE size_t
find_run(
    marker *mark, const struct byte_class *class, struct cursor bytes, size_t at, unsigned least)
{
	unsigned steps[DOUBLINGS];

	if (least == 1) {
		for (uint64_t bits; at < bytes.left; at += BLOCK)
			if ((bits = mark_at(mark, class, bytes, at)) != 0)
				return at + (size_t)__builtin_ctzll(bits);
		return bytes.left;
	}
	plan_steps(least, steps);
	/* Blocks overlap, so that every run begins and is long enough within one of them. */
	for (; at < bytes.left; at += BLOCK + 1 - least) {
		uint64_t runs = mark_at(mark, class, bytes, at);

#pragma GCC unroll 5
		for (unsigned i = 0; i < DOUBLINGS; i++)
			runs &= runs >> steps[i];
		if (runs != 0)
			return at + (size_t)__builtin_ctzll(runs);
	}
	return bytes.left;
}

ALWAYS_INLINE void
mark_all(marker *mark, const struct byte_class *class, struct cursor bytes, uint64_t *restrict out)
{
	static const uint8_t empty_row[sizeof class->rows[1]];
	size_t at = 0;

	if (memcmp(class->rows[1], empty_row, sizeof empty_row) == 0)
#pragma GCC unroll 2
		for (; at + BLOCK <= bytes.left; at += BLOCK)
			*out++ = mark(class, bytes.at + at, BLOCK, true);
	for (; at < bytes.left; at += BLOCK)
		*out++ = mark_at(mark, class, bytes, at);
}

/* A run that begins in a block's second half is seen in a copy that lies half a block further. */
ALWAYS_INLINE bool
map_runs(marker *mark, const struct byte_class *class, struct cursor part, unsigned least,
    uint64_t *restrict out)
{
	enum { HALF = BLOCK / 2 };
	uint64_t marks[CLASS_PART_BLOCKS + WIDE + 1];
	size_t count = (part.left + BLOCK - 1) / BLOCK;
	unsigned steps[DOUBLINGS];
	uint64_t all[WIDE] = {0};

	memset(marks + count, 0, (WIDE + 1) * sizeof *marks);
	mark_all(mark, class, part, marks);
	plan_steps(least, steps);
	/* Compilers turn an inner loop of fixed length into vectors. */
	for (size_t at = 0; at < count; at += WIDE)
		for (size_t lane = 0; lane < WIDE; lane++) {
			uint64_t first = marks[at + lane];
			uint64_t second = first >> HALF | marks[at + lane + 1] << HALF;

#pragma GCC unroll 5
			for (unsigned i = 0; i < DOUBLINGS; i++) {
				first &= first >> steps[i];
				second &= second >> steps[i];
			}
			all[lane] |= out[at + lane] = first | second << HALF;
		}
	for (size_t lane = 1; lane < WIDE; lane++)
		all[0] |= all[lane];
	return all[0] != 0;
}

ALWAYS_INLINE size_t
ascii_end(marker *mark, struct cursor bytes, size_t at)
{
	static const struct byte_class not_ascii = {{{0}, {FULL_ROW}}};
	enum { STEP = 4 * BLOCK };

	for (; at + STEP <= bytes.left; at += STEP) {
		uint64_t __attribute__((vector_size(32))) all = {0}, next;

#pragma GCC unroll 8
		for (size_t i = 0; i < STEP; i += sizeof next) {
			memcpy(&next, bytes.at + at + i, sizeof next);
			all |= next;
		}
		if ((all[0] | all[1] | all[2] | all[3]) & UINT64_C(0x8080808080808080))
			break;
	}
	return find_run(mark, &not_ascii, bytes, at, 1);
}

ALWAYS_INLINE size_t
find_pair(marker *mark, const struct byte_class pair[2], struct cursor bytes, size_t at)
{
	for (uint64_t bits; at < bytes.left; at += BLOCK - 1)
		if ((bits = mark_at(mark, &pair[0], bytes, at) &
		            mark_at(mark, &pair[1], bytes, at) >> 1) != 0)
			return at + (size_t)__builtin_ctzll(bits);
	return bytes.left;
}

/* A few places are written whether or not they are there: a branch for each would cost more. */
ALWAYS_INLINE size_t
list(marker *mark, const struct byte_class *class, struct cursor bytes, uint16_t *out)
{
	uint64_t marks[CLASS_PART_BLOCKS];
	size_t count = 0;

	mark_all(mark, class, bytes, marks);
	for (size_t at = 0; at < bytes.left; at += BLOCK) {
		uint64_t bits = marks[at / BLOCK];
		uint16_t *place = out + count;

		count += (size_t)__builtin_popcountll(bits);
		do
#pragma GCC unroll 4
			for (unsigned i = 0; i < CLASS_LIST_SPARE; i++, bits &= bits - 1)
				*place++ = (uint16_t)(at +
				    (size_t)__builtin_ctzll(bits | UINT64_C(1) << 63));
		while (bits != 0);
	}
	return count;
}

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): attributes take none */
#define SEARCHES(name, attributes) \
	attributes static size_t \
	find_run_##name(const struct byte_class *class, struct cursor bytes, size_t at, unsigned least) \
	{ return find_run(mark_##name, class, bytes, at, least); } \
	attributes static size_t \
	find_pair_##name(const struct byte_class pair[2], struct cursor bytes, size_t at) \
	{ return find_pair(mark_##name, pair, bytes, at); } \
	attributes static size_t \
	list_##name(const struct byte_class *class, struct cursor bytes, uint16_t *out) \
	{ return list(mark_##name, class, bytes, out); } \
	attributes static bool \
	map_runs_##name(const struct byte_class *class, struct cursor part, unsigned least, uint64_t *out) \
	{ return map_runs(mark_##name, class, part, least, out); } \
	attributes static size_t \
	ascii_end_##name(struct cursor bytes, size_t at) \
	{ return ascii_end(mark_##name, bytes, at); } \
	static const struct class_search name = \
	    {find_run_##name, ascii_end_##name, find_pair_##name, list_##name, map_runs_##name}
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

static inline uint64_t
mark_plain(const struct byte_class *class, const uint8_t *bytes, size_t size, bool is_ascii)
{
	uint64_t bits = 0;

	(void)is_ascii;
	for (size_t i = 0; i < size; i++)
		bits |= (uint64_t)class_has(class, bytes[i]) << i;
	return bits;
}

SEARCHES(plain, );

/* Each byte has the bit of its own place among eight. */
#define EACH_BIT UINT64_C(0x8040201008040201)

#if defined(__x86_64__)
#define AVX2 __attribute__((target("avx2,bmi,bmi2")))
#define AVX512 __attribute__((target("avx512bw,bmi,bmi2")))

/* A shuffle gives 0 for an index with its highest bit set, so each byte finds one row. */
AVX2 static inline uint64_t
mark_avx2(const struct byte_class *class, const uint8_t *bytes, size_t size, bool is_ascii)
{
	const __m256i low =
	    _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)class->rows[0]));
	const __m256i high =
	    _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)class->rows[1]));
	/* The two halves overlap where there is less than a block, as in a packet's headers. */
	size_t second = GREATER(size, sizeof low) - sizeof low;
	uint8_t room[BLOCK];
	uint64_t bits = 0;

	if (size < sizeof low)
		bytes = padded(bytes, size, room);
#pragma GCC unroll 2
	for (size_t half = 0; half < 2; half++) {
		size_t at = half * second;
		__m256i block = _mm256_loadu_si256((const void *)(bytes + at));
		__m256i row = _mm256_shuffle_epi8(low, block);
		__m256i bit = _mm256_shuffle_epi8(_mm256_set1_epi64x((int64_t)EACH_BIT),
		    _mm256_srli_epi16(block, 4) & _mm256_set1_epi8(7));

		if (!is_ascii)
			row |= _mm256_shuffle_epi8(high, block ^ _mm256_set1_epi8(INT8_MIN));
		bits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(row & bit, bit))
		    << at;
	}
	return bits & first_bits(size);
}

AVX512 static inline uint64_t
mark_avx512(const struct byte_class *class, const uint8_t *bytes, size_t size, bool is_ascii)
{
	const __m512i low = _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)class->rows[0]));
	const __m512i high = _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)class->rows[1]));
	__m512i block = size == BLOCK ? _mm512_loadu_si512(bytes)
	                              : _mm512_maskz_loadu_epi8(first_bits(size), bytes);
	__m512i row = _mm512_shuffle_epi8(low, block);
	__m512i bit = _mm512_shuffle_epi8(_mm512_set1_epi64((int64_t)EACH_BIT),
	    _mm512_srli_epi16(block, 4) & _mm512_set1_epi8(7));

	if (!is_ascii)
		row |= _mm512_shuffle_epi8(high, block ^ _mm512_set1_epi8(INT8_MIN));
	return _mm512_test_epi8_mask(row, bit) & first_bits(size);
}

SEARCHES(avx2, AVX2);
SEARCHES(avx512, AVX512);
#elif defined(__AARCH64EL__)
static inline uint64_t
mark_neon(const struct byte_class *class, const uint8_t *bytes, size_t size, bool is_ascii)
{
	const uint8x16x2_t rows = {{vld1q_u8(class->rows[0]), vld1q_u8(class->rows[1])}};
	const uint8x16_t each_bit = vreinterpretq_u8_u64(vdupq_n_u64(EACH_BIT));
	uint8x16_t found[BLOCK / sizeof each_bit], sums;
	uint8_t room[BLOCK];

	(void)is_ascii;
	bytes = padded(bytes, size, room);
#pragma GCC unroll 4
	for (size_t i = 0; i < COUNT_OF(found); i++) {
		uint8x16_t block = vld1q_u8(bytes + i * sizeof block);
		uint8x16_t row = vqtbl2q_u8(rows, vsliq_n_u8(block, vshrq_n_u8(block, 7), 4));

		found[i] = vtstq_u8(row, vqtbl1q_u8(each_bit, vshrq_n_u8(block, 4))) & each_bit;
	}
	sums = vpaddq_u8(vpaddq_u8(found[0], found[1]), vpaddq_u8(found[2], found[3]));
	return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0) & first_bits(size);
}

SEARCHES(neon, );
#endif

static __attribute__((constructor)) void
choose_searches(void)
{
	struct class_search *next = class_searches;

#if defined(__x86_64__)
	__builtin_cpu_init();
	if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("bmi2"))
		*next++ = avx512;
	if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
		*next++ = avx2;
#elif defined(__AARCH64EL__)
	*next++ = neon;
#endif
	*next = plain;
}
