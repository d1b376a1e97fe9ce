name: browser-use histories
scaffold: browser-use
when: history[0].state && history[?model_output]
task: task || match(history[0].state_message, '<user_request>(.*?)</user_request>')
system: model
steps: history
reasoning: >-
  model_output.[thinking, evaluation_previous_goal, memory, next_goal,
  current_state.evaluation_previous_goal, current_state.memory, current_state.next_goal]
action: model_output.action
element: >-
  map(&(ax_name || attributes."aria-label" || attributes.title || attributes.placeholder || attributes.name
  || attributes.href || node_name || tag_name), to_array(state.interacted_element))
result: to_array(result)[?!is_done].[extracted_content, error][]
answer: to_array(history[-1].model_output.action)[-1].done.text
time: metadata.step_start_time
screenshot: state.screenshot || state.screenshot_path
screenshot_is: before
