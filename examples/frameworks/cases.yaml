- name: looks_up_stock
  prompt: stock tea
  expected_tools_called: [{name: stock, args: {item: tea}}]
  expected_tool_output_contains: [{number: 30}]
  expected_contains: [{number: 30}]
  max_tokens: 100
- name: parallel_calls_have_no_order
  prompt: stock tea and stock coffee
  expected_tools_called: [{name: stock, args: {item: coffee}}, {name: stock, args: {item: tea}}]
- name: orders_through_a_mock
  prompt: order tea
  mock_tools: {order: Order 17 is placed.}
  expected_tools_called: [order]
  expected_contains: [Order 17]
- name: needs_no_tool
  prompt: hello
  expected_tools_called: []
  expected_min_len: 5
