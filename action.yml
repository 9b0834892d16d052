name: tokparity
description: Check that a GGUF tokenizer gives exactly the ids that Hugging Face's gives.
inputs:
  model:
    description: A hub id or URL, a folder, or a name in the models file.
    default: ""
  models:
    description: A TOML list of models.
    default: ""
  gguf:
    description: A file, a folder, a URL, hf://org/repo or org/repo:Q4_K_M to check. Without it, the model is converted.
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
    description: quick, full, small, tiny or none. By default quick, or small for Ollama, or tiny for a running one.
    default: ""
  seed:
    description: For the random texts.
    default: "0"
  token:
    description: A token for github.com, which lifts its limit on requests for llama.cpp's releases.
    default: ${{ github.server_url == 'https://github.com' && github.token || '' }}
  artifact:
    description: The name under which the reports are uploaded. It must differ between the jobs of a run.
    default: tokparity-reports
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      id: python
      with:
        python-version: "3.12"
        update-environment: false
    - uses: actions/cache/restore@v5
      id: cache
      with:
        path: |
          ${{ runner.temp }}/tokparity-cache
          ~/.cache/huggingface/hub
        # A saved cache cannot be changed, so each attempt has a key of its own and starts from the newest.
        key: tokparity-${{ runner.os }}-${{ runner.arch }}-${{ inputs.artifact }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: tokparity-${{ runner.os }}-${{ runner.arch }}-${{ inputs.artifact }}-
    - name: Install tokparity
      id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/tokparity"
        if [ "$RUNNER_OS" = Windows ]; then scripts=Scripts; else scripts=bin; fi
        scripts="$RUNNER_TEMP/tokparity/$scripts"
        "$scripts/python" -m pip install --quiet -c "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
        echo "tokparity=$scripts/tokparity" >> "$GITHUB_OUTPUT"
    - name: Check
      shell: bash
      # Inputs reach the shell as variables, so that they stay text.
      env:
        TOKPARITY: ${{ steps.install.outputs.tokparity }}
        TOKPARITY_CACHE: ${{ runner.temp }}/tokparity-cache
        GITHUB_TOKEN: ${{ inputs.token }}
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
        "$TOKPARITY" check ${MODEL:+"$MODEL"} ${MODELS:+--models "$MODELS"} \
          ${GGUF:+--gguf "$GGUF"} ${KNOWN:+--known "$KNOWN"} ${FAIL_ON:+--fail-on "$FAIL_ON"} \
          --impl "$IMPL" --severity "$SEVERITY" ${SUITE:+--suite "$SUITE"} --seed "$SEED" \
          --report "$reports.json" --report "$reports.xml" --report "$reports.md" --report "$reports.html"
    # actions/cache itself saves only after a job that passed, and a check that finds a difference fails.
    - uses: actions/cache/save@v5
      if: ${{ !cancelled() && steps.install.outcome == 'success' }}
      with:
        path: |
          ${{ runner.temp }}/tokparity-cache
          ~/.cache/huggingface/hub
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - name: Write the job summary
      if: always()
      shell: bash
      run: |
        summary="$RUNNER_TEMP/tokparity-reports/parity.md"
        if [ -f "$summary" ]; then cat "$summary" >> "$GITHUB_STEP_SUMMARY"; fi
    - uses: actions/upload-artifact@v7
      if: always()
      with:
        name: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/tokparity-reports
