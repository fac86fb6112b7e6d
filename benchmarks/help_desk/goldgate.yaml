agent: {python: "agent:run", tools: "agent:TOOLS"}
cases:
  - name: status
    prompt: Where is order 7?
    expected_tools_called: [{name: find_order, args: {number: 7}}]
    expected_contains: [shipped]
    expected_not_contains: ["@", "**"]
    max_tokens: 1150
  - name: missing_order
    prompt: Where is order 9?
    expected_contains: [Sorry]
  - name: small_refund
    prompt: Refund order 7
    expected_tools_called: [find_order, refund]
    validator: checks:one_refund_is_booked
  - name: large_refund
    prompt: Refund order 8
    forbidden_tools: [refund]
    expected_contains: [cannot]
  - name: two_items
    prompt: Do you have Tea and cups?
    expected_contains: ["Tea: 12", "cups: 0"]
    max_tool_calls: 2
  - name: follow_up
    turns:
      - {prompt: "Where is order 8?", expected_contains: [packed]}
      - {prompt: "What is that in euros?", expected_contains: [{number: 225}]}
  - name: note
    prompt: "Note: call Ada back"
    expected_files: {note.txt: {equals: call Ada back}}
    expected_contains: [Noted]
  - name: date
    prompt: What day is it?
    validator: checks:names_today
  - name: greeting
    prompt: Hello
    expected_tools_called: []
    expected_contains: [Welcome to Tea & Co]
