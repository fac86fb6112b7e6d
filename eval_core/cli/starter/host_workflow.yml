name: goldgate
on:
  pull_request:
  merge_group:
  push:
    branches: [main]
permissions: {}
jobs:
  goldgate:
    runs-on: ubuntu-latest
    permissions: {contents: read, actions: read, pull-requests: write}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      # The action's container has only Python, so the command runs here and the action publishes its report.
      - uses: actions/setup-node@v5
        with: {node-version: 24, package-manager-cache: false}
      - run: npm ci
      - run: pipx install "git+$GITHUB_SERVER_URL/OWNER/goldgate@v0"
      - run: goldgate run
        env:
          GITHUB_TOKEN: ${{ github.token }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }} # whatever your agent needs
      - uses: OWNER/goldgate@v0
        if: ${{ !cancelled() }}
        with: {report: goldgate-out/report.json}
