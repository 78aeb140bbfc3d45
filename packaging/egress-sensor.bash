# Bash completion for egress-sensor. Commands and options are read from the program's own --help.
# shellcheck shell=bash

# The commands, one a line, such as "read" and "allow import".
_egress_sensor_commands() {
	"$1" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]\{1,\}\( [a-z]\{1,\}\)\{0,1\}\) .*/\1/p'
}

# Each form of a command's options, one a line: the option, what --help calls its value, and the
# choices if the help lists them, as in "--tap KIND nflog nfqueue off".
_egress_sensor_options() {
	"$@" --help 2>/dev/null | awk '
		/^Options:/, /^$/ {
			letter = $1 ~ /^-.,$/ ? substr($1, 1, 2) : ""
			sub(/^ +(-., )?/, "")
			if ($1 !~ /^--/)
				next
			option = $1
			value = $2 ~ /^[A-Z]+$/ ? $2 : ""
			sub(/^.*(: |  )/, "")
			gsub(/ \([^)]*\)/, "")
			choices = /^[a-z]+((, ?| or )[a-z]+)+$/ ? $0 : ""
			gsub(/, ?| or /, " ", choices)
			print option, value, value ? choices : ""
			if (letter)
				print letter, value, value ? choices : ""
		}'
}

_egress_sensor_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

# Offers the values of an option. With no offer, the shell completes file names.
_egress_sensor_value() {
	case $1 in
	*' '*) _egress_sensor_offer -W "${1#* }" ;;
	IFACE) _egress_sensor_offer -W "$(command ls /sys/class/net 2>/dev/null)" ;;
	FILE | DIR) ;;
	*) compopt +o default 2>/dev/null ;;
	esac
}

_egress_sensor() {
	local program=${COMP_WORDS[0]/#\~/$HOME} current=${COMP_WORDS[COMP_CWORD]}
	local previous=${COMP_WORDS[COMP_CWORD - 1]} commands options value i name=()

	COMPREPLY=()
	commands=$(_egress_sensor_commands "$program")
	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			if declare -F _command_offset >/dev/null; then
				_command_offset $((i + 1))
			elif ((i + 1 == COMP_CWORD)); then
				_egress_sensor_offer -c
			fi
			return
		fi
		if [[ $'\n'${commands// /$' \n'}$'\n' == *$'\n'"${COMP_WORDS[i]}"[$' \n']* ]] &&
			! grep -qxF -- "${name[*]}" <<<"$commands"; then
			name+=("${COMP_WORDS[i]}")
		fi
	done

	if ! grep -qxF -- "${name[*]}" <<<"$commands"; then
		[[ $previous != --db ]] || return 0
		value=$(sed -n "s/^${name[*]}${name[*]:+ }\([a-z]*\).*/\1/p" <<<"$commands" | uniq)
		[[ $current != -* ]] || value='--help --version'
		_egress_sensor_offer -W "$value"
		return
	fi
	options=$(_egress_sensor_options "$program" "${name[@]}")
	read -r _ value < <(awk -v option="$previous" '$1 == option' <<<"$options")
	if [[ -n $value ]]; then
		_egress_sensor_value "$value"
	elif [[ $current == -* ]]; then
		_egress_sensor_offer -W "$(cut -d ' ' -f 1 <<<"$options")"
	fi
}

complete -o default -F _egress_sensor egress-sensor
