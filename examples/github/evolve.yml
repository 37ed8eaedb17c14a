# Evolves the harness each night, and opens a pull request when a gain is proved.
#
# Copy this to .github/workflows/ beside your evolve.toml. Then set the variable
# HARNESS_EVOLVE_REPOSITORY to the git URL that you install from, add your model's key as a secret,
# and let Actions create pull requests (Settings, Actions, General).
name: Evolve the harness

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: evolve

jobs:
  evolve:
    # The sandbox needs Linux 6.7 or later.
    runs-on: ubuntu-24.04
    # Keep `minutes` under [budget] well below this.
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v4
        with:
          # The run must find no token in .git.
          persist-credentials: false

      - name: Wait for the last pull request to be merged or closed
        id: last
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          open=$(gh pr list --limit 1000 --json headRefName --jq 'any(.headRefName | startswith("evolve/"))')
          echo "open=$open" >>"$GITHUB_OUTPUT"

      - name: Install harness-evolve
        if: steps.last.outputs.open == 'false'
        env:
          REPOSITORY: ${{ vars.HARNESS_EVOLVE_REPOSITORY }}
        run: cargo install --locked --git "$REPOSITORY" harness-evolve

      - name: Search, and test the best harness
        id: evolve
        if: steps.last.outputs.open == 'false'
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          harness-evolve run --no-review --json --out "$RUNNER_TEMP/result"
          jq -r '"run=\(.run)", "verdict=\(.verdict)"' "$RUNNER_TEMP/result/result.json" >>"$GITHUB_OUTPUT"
          cat "$RUNNER_TEMP/result/report.md" >>"$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        id: report
        if: steps.evolve.outcome == 'success'
        with:
          name: report
          path: ${{ runner.temp }}/result/report.html

      # evolve.lock counts the uses of each test task. Without it, trying every night would buy a
      # false `improved` sooner or later. So it is pushed whatever the verdict, and after a failure.
      - name: Record the test tasks that were opened
        if: always() && steps.evolve.outcome != 'skipped'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git add evolve.lock
          git diff --cached --quiet || git commit -m "Record the test tasks that were opened"
          git pull --rebase
          git push

      - name: Open a pull request
        if: steps.evolve.outputs.verdict == 'improved'
        env:
          GH_TOKEN: ${{ github.token }}
          RUN: ${{ steps.evolve.outputs.run }}
          REPORT: ${{ steps.report.outputs.artifact-url }}
        run: |
          harness-evolve apply "$RUN" --branch
          git push origin "evolve/$RUN"
          { cat "$RUNNER_TEMP/result/report.md"; echo; echo "[report.html]($REPORT)"; } |
            gh pr create --head "evolve/$RUN" --title "Improve the harness (run $RUN)" --body-file -
