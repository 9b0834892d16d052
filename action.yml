name: tokparity
description: Check that a GGUF tokenizer gives exactly the ids that Hugging Face's gives.
inputs:
  model:
    description: A hub id, a folder, or a name in the models file.
    default: ""
  models:
    description: A TOML list of models.
    default: ""
  gguf:
    description: A file, a folder, a URL or hf://org/repo to check. Without it, the model is converted.
    default: ""
  impl:
    description: The implementation to test.
    default: llama.cpp@latest
  known:
    description: A file of known differences.
    default: ""
  fail-on:
    description: The blames that fail the job, such as `file`. All by default.
    default: ""
  severity:
    description: The least that fails the job. With `high`, only wrong ids for everyday text do.
    default: low
  suite:
    description: quick, full or none.
    default: quick
  seed:
    description: For the random texts.
    default: "0"
  artifact:
    description: The name under which the reports are uploaded. It must differ between the jobs of a run.
    default: tokparity-reports
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      id: python
      with:
        python-version: "3.12"
        update-environment: false
    - uses: actions/cache@v4
      with:
        path: |
          ${{ runner.temp }}/tokparity-cache
          ~/.cache/huggingface/hub
        key: tokparity-${{ runner.os }}-${{ inputs.artifact }}-${{ github.run_id }}
        restore-keys: tokparity-${{ runner.os }}-${{ inputs.artifact }}-
    - name: Install tokparity
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/tokparity"
        "$RUNNER_TEMP/tokparity/bin/pip" install --quiet -c "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    - name: Check
      shell: bash
      # Inputs reach the shell as variables, so that they stay text.
      env:
        TOKPARITY_CACHE: ${{ runner.temp }}/tokparity-cache
        MODEL: ${{ inputs.model }}
        MODELS: ${{ inputs.models }}
        GGUF: ${{ inputs.gguf }}
        IMPL: ${{ inputs.impl }}
        KNOWN: ${{ inputs.known }}
        FAIL_ON: ${{ inputs.fail-on }}
        SEVERITY: ${{ inputs.severity }}
        SUITE: ${{ inputs.suite }}
        SEED: ${{ inputs.seed }}
      run: |
        reports="$RUNNER_TEMP/tokparity-reports/parity"
        "$RUNNER_TEMP/tokparity/bin/tokparity" check ${MODEL:+"$MODEL"} ${MODELS:+--models "$MODELS"} \
          ${GGUF:+--gguf "$GGUF"} ${KNOWN:+--known "$KNOWN"} ${FAIL_ON:+--fail-on "$FAIL_ON"} \
          --impl "$IMPL" --severity "$SEVERITY" --suite "$SUITE" --seed "$SEED" \
          --report "$reports.json" --report "$reports.xml" --report "$reports.md" --report "$reports.html"
    - name: Write the job summary
      if: always()
      shell: bash
      run: |
        summary="$RUNNER_TEMP/tokparity-reports/parity.md"
        if [ -f "$summary" ]; then cat "$summary" >> "$GITHUB_STEP_SUMMARY"; fi
    - uses: actions/upload-artifact@v4
      if: always()
      with:
        name: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/tokparity-reports
