name: OpenCode exports
scaffold: opencode
when: info && messages[0].info.role && messages[0].parts
system: messages[?info.modelID] | [0].info.modelID
messages: >-
  messages[].{role: info.role, model: info.modelID, timestamp: info.time.created, content: map(&(
  type == 'tool' && [
  {type: 'tool_use', id: callID, name: tool, input: state.input},
  {type: 'tool_result', id: callID, content: state.output || state.error, is_error: state.status == 'error'}]
  || type == 'file' && starts_with(mime || '', 'image/') && {type: 'image', url: url} || @),
  parts[?!synthetic && !contains(['step-start', 'step-finish', 'snapshot', 'patch'], type)] || `[]`)[]}
