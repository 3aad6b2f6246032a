# Bash completion for uroce.
# shellcheck shell=bash

_uroce_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

# The names in one list of `uroce status --json`: hosts, or devices with their bond members.
_uroce_names() {
	"${COMP_WORDS[0]}" status --json 2>/dev/null | sed -n "/^  \"$1\": \\[\$/,/^  ]/p" |
		sed -n 's/.*"name": "\([[:alnum:]_.-]*\)".*/\1/p'
}

_uroce_counters() {
	"${COMP_WORDS[0]}" explain --markdown 2>/dev/null | grep '^| `' | cut -d '|' -f 2 |
		grep -oE '[[:alpha:]][[:alnum:]_]+'
}

_uroce_statuses() {
	local number=0 name
	while name=$("${COMP_WORDS[0]}" explain $number 2>/dev/null); do
		number=$((number + 1))
		echo "${name%% *}"
	done
}

# Prints the index of the program that `uroce run` is to start, if the cursor has reached it.
_uroce_program_index() {
	local i
	for ((i = 2; i <= COMP_CWORD; i++)); do
		case ${COMP_WORDS[i - 1]} in
		--) echo $i && return ;;
		--expect | --report | --host | --hosts) continue ;;
		--netdev | --bond | --address | --adapter | --limit | --fault | --seed | [=:]*) continue ;;
		--faults | --timeout | --jobs) continue ;;
		esac
		[[ ${COMP_WORDS[i]} == [-=:]* ]] || { echo $i && return; }
	done
}

_uroce() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} program words
	local commands='run sweep up down status stat top explain wait fault link host partition heal capture doctor'
	local device_options='--netdev --bond --address --hosts --adapter --limit --fault --seed'
	local faults='drop corrupt duplicate reorder ecn delay= rate= rnr nak= bad-response memory
		qp-fatal cq-error cq-load srq-error srq-load device-fatal late unordered arm-race gid-move create=
		call= connection='
	local adapters='mlx5 bnxt_re bng_re irdma qedr rxe portable'
	local checks='send-buffer-changed region-in-use ah-in-use stale-region send-queue-full cq-too-small
		missing-fence pair-mismatch lost-wakeup unacked-events leaks portability'

	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		_uroce_offer -W "$commands --help --version"
		return
	fi
	if [[ ${COMP_WORDS[1]} =~ ^(run|sweep)$ ]] && program=$(_uroce_program_index) && [[ $program ]]; then
		if declare -F _command_offset >/dev/null; then
			_command_offset "$program"
		elif ((program == COMP_CWORD)); then
			_uroce_offer -c
		else
			compopt -o default 2>/dev/null
		fi
		return
	fi

	# Bash makes three words of NAME=VALUE. NAME is an option, or the last key of a rule.
	if [[ $current == = ]]; then
		current='' previous=${previous##*,}=
	elif [[ $previous == = ]]; then
		previous=${COMP_WORDS[COMP_CWORD - 2]##*,}=
	fi
	# --check and --trace have a value only after =.
	[[ $previous != --* || $previous =~ ^--(check|trace)=$ ]] || previous=${previous%=}

	case $previous in
	--netdev | --bond) words=$(command ls /sys/class/net) ;;
	--adapter) words=$adapters ;;
	--check=) words="$checks all default" ;;
	--limit) words='mr= mw= qp= cq= srq= pd= ah= xrcd= td= dm= dm_memory= memory= wr= sge= cqe= rd_atomic= inline= memlock=' ;;
	--host | host= | peer=) words=$(_uroce_names hosts) ;;
	--fault | add) words=$faults ;;
	--device | device=) words=$(_uroce_names devices | grep '^uroce') ;;
	--expect) words="$(_uroce_counters) qp_failures findings faults_fired" ;;
	--report | --trace=) compopt -o default 2>/dev/null; return ;;
	--sysfs) compopt -o dirnames 2>/dev/null; return ;;
	nak=) words='sequence invalid access operation' ;;
	create=) words='mr mw qp cq srq pd ah xrcd td dm' ;;
	connection=) words='reject silence disconnect remove' ;;
	step=) words='address route request reply ready disconnect' ;;
	--faults) words='calls messages connections' ;;
	opcode=) words='send write read atomic cm read-response ack cnp' ;;
	direction=) words='tx rx both' ;;
	--address | --hosts | --seed | --pid | --qp | --interval | --timeout | --jobs | *=) return ;;
	*)
		case ${COMP_WORDS[1]}:$COMP_CWORD in
		run:*) words="$device_options --check --expect --report --trace --stats --mount --help" ;;
		sweep:*) words="$device_options --faults --timeout --jobs --check --expect --mount --json --help" ;;
		up:*) words="$device_options --help" ;;
		status:*) words='--json --help' ;;
		stat:*) words='--all --json --prometheus --pid --qp --device --sysfs --help' ;;
		top:*) words='--interval --device --sysfs --help' ;;
		explain:*)
			words="$(_uroce_counters) $checks $adapters --device --sysfs --json --markdown --help"
			[[ $current != I* ]] || words=$(_uroce_statuses)
			;;
		wait:*) words="$(_uroce_counters) listening= qp_failures findings faults_fired --timeout --help" ;;
		fault:2) words='add remove list clear --help' ;;
		fault:3) [[ $previous == list ]] && words=--json ;;
		link:2) words="$(_uroce_names devices) --help" ;;
		link:3) words='down up remove add' ;;
		host:2) words="$(_uroce_names hosts) --help" ;;
		host:3) words='address off on' ;;
		partition:*) words="$(_uroce_names hosts) --one-way --help" ;;
		capture:*)
			[[ $current != -* ]] || words='--device --help'
			compopt -o default 2>/dev/null
			;;
		down:2 | heal:2 | doctor:2) words=--help ;;
		esac
		[[ $current != -* ]] || words="$words --host"
		;;
	esac
	_uroce_offer -W "$words"
	[[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
	return 0
}

complete -F _uroce uroce
