name: assistant
agent:
  python: agent:run
  tools: tools:TOOLS
  setup: shop:seed
workspace: [files/]
include: [cases/*.yaml, cases/*.csv]
defaults: {timeout_sec: 240} # long enough for a local model on a CPU
gate:
  max_failures: {critical: 0, high: 1}
