#include "tests/fuzz/targets.h"

const struct fuzz_target fuzz_targets[] = {
    {"capture", fuzz_capture},
    {"frames", fuzz_frames},
    {"stream", fuzz_stream},
    {"datagrams", fuzz_datagrams},
    {"quic", fuzz_quic},
    {"canary", fuzz_canary},
    {"allow-file", fuzz_allow_file},
    {"canary-file", fuzz_canary_file},
    {"claims-file", fuzz_claims_file},
    {0},
};
