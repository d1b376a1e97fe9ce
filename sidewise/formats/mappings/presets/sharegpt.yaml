name: ShareGPT conversations
when: conversations[0].from && !chosen
system: model
messages: >-
  map(&(from == 'function_call' && {role: 'assistant', function_call: value}
  || contains(['tool', 'observation', 'function_response'], from)
  && {role: 'tool', content: remove(value, '</?tool_response>')}
  || {role: from == 'gpt' && 'assistant' || from, content: value}), conversations)
