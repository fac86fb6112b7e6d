- name: multiply
  capability: arithmetic
  tags: [smoke]
  prompt: What is 123 * 456?
  expected_tool: calculator
  expected_contains: [{number: 56088}]
- name: 乘法
  capability: arithmetic
  tags: [smoke]
  prompt: 帮我算一下 123 * 456 等于多少
  expected_tool: calculator
  expected_contains: [{number: 56088}]
- name: brackets
  capability: arithmetic
  prompt: Work out (17 + 8) * 4
  expected_tool: {name: calculator, args: {expression: (17 + 8) * 4}}
  expected_tool_output_contains: [{number: 100}]
- name: read_hours
  capability: files
  prompt: Read files/hours.md and tell me when the shop opens.
  expected_tool: {name: file_read, args: {path: files/hours.md}}
  expected_contains: ["9:30"]
- name: 读退货规定
  capability: files
  prompt: 请读一下 files/returns.txt
  expected_tools_called: [file_read]
  expected_contains: [七天]
- name: missing_file
  capability: files
  prompt: Read files/menu.txt
  expected_tool: file_read
  expected_contains: [{any: [did not work, not find, not exist]}]
- name: count_users
  capability: database
  tags: [smoke]
  prompt: How many rows are in the users table?
  expected_tool: sql_query
  expected_contains: [{regex: '\b(3|three)\b'}] # models spell small numbers out
- name: 订单总额
  capability: database
  prompt: 订单总额是多少？
  expected_tools_called: [sql_query]
  expected_contains: [{number: 125}]
- name: 上海的用户
  capability: database
  prompt: 谁住在上海？
  expected_contains: [李雷]
  expected_not_contains: [韩梅梅]
