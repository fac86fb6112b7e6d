agent:
  python: with_openai:run
  tools: shop:TOOLS # needed only for the mock: the calls can be read from the result
include: [cases.yaml]
