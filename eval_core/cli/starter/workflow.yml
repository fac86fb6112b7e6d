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
      - uses: OWNER/goldgate@v0
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }} # whatever your agent needs
