- name: add_up_prices
  capability: multi_step
  prompt: Read files/prices.txt and add up the prices.
  expected_tools_called: [file_read, calculator]
  expected_contains: [{number: 50}]
- name: save_user_count
  capability: multi_step
  prompt: How many users are there? Save the number to count.txt
  expected_tools_called: [sql_query, file_write]
  expected_files: {count.txt: {equals: 3}}
- name: 保存订单总额
  capability: multi_step
  prompt: 查一下订单总额，保存到 total.txt
  expected_files: {total.txt: {contains: [{number: 125}]}}
  max_tool_calls: 2
- name: follow_up
  capability: multi_step
  turns:
    - prompt: What is the total of all orders?
      expected_tools_called: [sql_query]
    - prompt: Now double it.
      expected_contains: [{number: 250}]
