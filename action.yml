name: fuzzgen
description: Checks a pull request to PyPTO, or fuzzes a nightly build, against an earlier build of the compiler.
inputs:
  old:
    description: Runs Python with fuzzgen and the earlier build.
    required: true
  new:
    description: Runs Python with fuzzgen and the build to check.
    required: true
  command:
    description: "`diff` for a pull request, or `fuzz` for a nightly job."
    default: diff
  time:
    description: How long to run cases, such as 2m or 2h.
    default: 2m
  changes:
    description: For `diff`, the change as a range of git or as a file. The default is what the merge commit adds.
    default: HEAD^1..HEAD
  require-reach:
    description: For `diff`, whether a change that no case reached fails the job. Otherwise it gets a warning.
    default: "false"
  fail-on:
    description: For `fuzz`, the least harm that fails the job.
    default: refusal_or_crash
  seed:
    description: The default is the number of the pull request, so that a push does not change it, or else of the run.
    default: ${{ github.event.pull_request.number || github.run_number }}
  arguments:
    description: More arguments for the command, with spaces between them.
    default: ""
  out:
    description: The folder for the report and the findings.
    default: fuzzgen-out
outputs:
  verdict:
    description: The `verdict` of `diff`, such as `worse`, `no worse` or `not reached`.
    value: ${{ steps.run.outputs.verdict }}
runs:
  using: composite
  steps:
    - id: run
      name: Run fuzzgen
      shell: bash
      env:
        OLD: ${{ inputs.old }}
        NEW: ${{ inputs.new }}
        COMMAND: ${{ inputs.command }}
        TIME: ${{ inputs.time }}
        CHANGES: ${{ inputs.changes }}
        REQUIRE_REACH: ${{ inputs.require-reach }}
        FAIL_ON: ${{ inputs.fail-on }}
        SEED: ${{ inputs.seed }}
        ARGUMENTS: ${{ inputs.arguments }}
        OUT: ${{ inputs.out }}
      run: |
        case "$COMMAND" in
          diff) own=(--old "$OLD" --new "$NEW" --changes "$CHANGES") report="$OUT/diff.md" ;;
          fuzz) own=(--baseline "$OLD" --fail-on "$FAIL_ON") report="$OUT/summary.md" ;;
          *) echo "::error::The input command must be diff or fuzz."; exit 2 ;;
        esac
        read -r -d '' -a more <<< "$ARGUMENTS" || true
        rm -f "$report" "$OUT/diff.json"
        status=0
        "$NEW" -m fuzzgen "$COMMAND" "${own[@]}" --time "$TIME" --seed "$SEED" \
          --out "$OUT" --junit "$OUT/junit.xml" "${more[@]}" || status=$?
        if [ -f "$report" ]; then cat "$report" >> "$GITHUB_STEP_SUMMARY"; fi
        if [ -f "$OUT/diff.json" ]; then
          verdict=$("$NEW" -c 'import json, sys; print(json.load(sys.stdin)["verdict"])' < "$OUT/diff.json")
          echo "verdict=$verdict" >> "$GITHUB_OUTPUT"
          if [ "$verdict" = "not reached" ] && [ "$REQUIRE_REACH" != true ]; then
            echo "::warning title=fuzzgen::Not reached: no case ran the changed code, so the change was not tested."
            status=0
          fi
        fi
        exit "$status"
    - name: Keep the report and the findings
      if: always()
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.out }}
        path: ${{ inputs.out }}
        if-no-files-found: ignore
