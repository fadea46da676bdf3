#!/usr/bin/env bash
# Runs a bundle made by `cargo xtask bundle`.
set -u

usage() {
    cat <<'END'
usage: run.sh [STEP[:FILTER[,FILTER]...]]...

The steps, all of them by default:
  tests                            every test, also those that need a GPU
  memcheck, racecheck, synccheck   the tests under compute-sanitizer
  projects                         the tutorial's programs and an outside crate, built by plain cargo
  examples                         each example, with no arguments
  benchmarks                       warplend-bench; its baselines need nvcc
  mpi                              the tests of warplend-mpi, whose ranks share the device
  mpi-benchmarks                   its measurements; both need the MPI that the bundle was built with
A filter chooses tests, projects, examples or benchmarks by a part of their name.

The environment:
  LIMIT              the seconds that each program may take (300)
  SKIP               parts of the names of tests to leave out, separated by spaces
  OUT                a folder for what the examples write, and for benchmarks.json (./output)
  WARPLEND_DEVICE    the device (cuda)
  WARPLEND_MATRICES  a folder of Matrix Market files; without it, their tests are left out
END
}

bundle=$(cd "$(dirname "$0")" && pwd)
export WARPLEND_DEVICE=${WARPLEND_DEVICE:-cuda}
export RUST_TEST_THREADS=1
out=${OUT:-output}
summary=()
status=0

# Runs a command under the time limit, and notes how it ended.
attempt() {
    local label=$1 start=$SECONDS verdict
    shift
    echo "=== $label" >&2
    timeout --kill-after=5 "${LIMIT:-300}" "$@"
    case $? in
        0) verdict=ok ;;
        124) verdict="TIMED OUT" status=1 ;;
        *) verdict=FAILED status=1 ;;
    esac
    summary+=("$(printf '%-10s %4d s  %s' "$verdict" $((SECONDS - start)) "$label")")
}

# Runs the test programs, under the command that follows the label and the names to skip.
run_tests() {
    local label=$1 skipped="$2 ${SKIP:-}" options=(--include-ignored --quiet) name program
    shift 2
    # That test reads the sources, which a bundle lacks.
    skipped+=" layers::"
    [ -n "${WARPLEND_MATRICES:-}" ] || skipped+=" real_matrices"
    for name in $skipped; do options+=(--skip "$name"); done
    for program in "$bundle"/tests/*; do
        if "$program" --list "${options[@]}" "${filters[@]}" | grep -q ': test$'; then
            attempt "$label ${program##*/}" "$@" "$program" "${options[@]}" "${filters[@]}"
        fi
    done
}

# Tests cause device faults, in child processes, and driver errors on purpose.
run_sanitizer() {
    local skipped="soak exhaustive" settings=(WARPLEND_TEST_SMALL=1)
    # The tools have locks, threads and memory of their own, which these tests would see.
    skipped+=" isolation:: bounds:: contracts::"
    if [ "$1" != memcheck ]; then
        # These tools fail in a graph's conditional nodes, so the host drives the loops. Then a
        # solve blocks, which three tests forbid.
        settings+=(WARPLEND_HOST_LOOPS=1)
        # A panic leaves its barriers, and reads a header that other threads are storing alike.
        skipped+=" matrix_free no_solve_waits a_running_solve panic"
    fi
    # synccheck wants all threads in the very same barrier, which these tests avoid on purpose.
    [ "$1" != synccheck ] || skipped+=" divergence"
    # racecheck takes milliseconds for a launch, and these solves never converge.
    [ "$1" != racecheck ] || skipped+=" no_solution the_true_residual"
    run_tests "$1" "$skipped" env "${settings[@]}" compute-sanitizer --tool "$1" --error-exitcode 1 \
        --target-processes application-only --report-api-errors no --require-cuda-init no
}

# Runs the examples or the projects.
run_programs() {
    local program filter
    for program in "$bundle/$1"/*; do
        for filter in "${filters[@]:-}"; do
            if [[ ${program##*/} == *"$filter"* ]]; then
                attempt "${1%s} ${program##*/}" env --chdir="$out" "$program"
                break
            fi
        done
    done
}

run_benchmarks() {
    local program=$bundle/benchmarks/warplend-bench
    attempt baselines "$program" --prepare "${filters[@]}"
    attempt benchmarks "$program" --json "${filters[@]}" >"$out/benchmarks.json"
    cat "$out/benchmarks.json"
}

run_mpi_benchmarks() {
    local settings
    mapfile -t settings < <(grep '=' "$bundle/loopback.env")
    attempt mpi-benchmarks env "${settings[@]}" mpirun -n 2 "$bundle/mpi/examples/measure"
}

[ $# -gt 0 ] || set -- tests memcheck racecheck synccheck projects examples benchmarks mpi mpi-benchmarks
for request in "$@"; do
    IFS=:, read -r step _ <<<"$request"
    filters=()
    [[ $request != *:* ]] || IFS=, read -ra filters <<<"${request#*:}"
    attempts=${#summary[@]}
    case $step in
        tests) run_tests tests "" ;;
        memcheck | racecheck | synccheck) run_sanitizer "$step" ;;
        projects | examples) mkdir -p "$out" && run_programs "$step" ;;
        benchmarks) mkdir -p "$out" && run_benchmarks ;;
        mpi) attempt mpi "$bundle/mpi/deps/ranks" --include-ignored "${filters[@]}" ;;
        mpi-benchmarks) run_mpi_benchmarks ;;
        -h | --help) usage && exit ;;
        *) usage >&2 && exit 2 ;;
    esac
    if [ ${#summary[@]} -eq "$attempts" ]; then
        summary+=("NO MATCH           $request")
        status=1
    fi
done
printf '%s\n' "=== summary" "${summary[@]}"
exit $status
