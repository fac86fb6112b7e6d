name: goldgate
description: Run gold cases against a pull request's LLM agent, and block regressions without blocking on noise.
branding: {icon: shield, color: yellow}
inputs:
  suite:
    description: The suite file.
    default: goldgate.yaml
  github-token:
    description: Reads baselines and writes the comment. The agent never sees it.
    default: ${{ github.token }}
  mode:
    description: >-
      `auto` records on a branch, gates a release on a tag, and otherwise checks. `check`, `record` and `release`
      choose one of those. `merge` joins this run's shards. `attach` adds this run's report to the tag's release.
    default: auto
  python-version:
    description: The Python for the agent. By default, the one that the project asks for, or else the image's.
  setup:
    description: A shell command that installs the project, in place of uv.lock, pyproject.toml or requirements.txt.
  tags:
    description: Run only the cases with one of these tags or capabilities, separated by commas.
  live:
    description: Whether to ask the model for every case, and replay nothing.
    default: "false"
  shard:
    description: "Run one part of the suite, as I/N. A later job with `mode: merge` gives the verdict."
  report:
    description: Publish this report.json, which `goldgate run` made in an earlier step, and run nothing.
  name:
    description: Names the baseline, comment and badge. Needed only when several jobs run one suite file.
  baseline-workflow:
    description: The file name of the workflow that records baselines, if that is not this one.
  comment:
    description: Whether to comment on the pull request.
    default: "true"
  badge-branch:
    description: Commit the default branch's badge to this branch.
  out:
    description: The folder for the reports.
    default: goldgate-out
outputs:
  verdict:
    description: "`passed`, `blocked`, `inconclusive`, or `invalid` for a mistake in the suite or the inputs."
  total:
    description: The number of cases.
  passed:
    description: The number of cases that passed every trial.
  failed:
    description: The number of cases that failed.
  regressed:
    description: The number of cases that regressed.
  completion-rate:
    description: The pass rate, from 0 to 1, or empty if no case was judged.
  report:
    description: The path of report.json, relative to the workspace.
  junit:
    description: The path of junit.xml, relative to the workspace.
  report-url:
    description: The address of the HTML report. If GitHub refused the page, that of the zip, or else of the run.
  archive-url:
    description: The address of the zip that holds every report and the traces. Empty if it was not uploaded.
runs:
  using: docker
  image: Dockerfile
