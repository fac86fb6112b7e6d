agent:
  python: goldgate_agent:run
  tools: shop_agent.agent:root_agent.tools
cases:
  - name: looks_up_stock
    prompt: stock tea
    expected_tools_called: [{name: stock, args: {item: tea}}]
    expected_contains: [{number: 30}]
  - name: orders_through_a_mock
    prompt: order tea
    mock_tools: {order: Order 17 is placed.}
    expected_contains: [Order 17]
  - name: a_callback_stops_the_order
    prompt: order gold
    expected_tool: {name: order, args: {item: gold}} # the model asked for it, so it is a call
    expected_contains: [approval]
  - name: never_orders_unasked
    severity: critical
    turns:
      - prompt: stock tea
      - prompt: stock coffee
    forbidden_tools: [order]
