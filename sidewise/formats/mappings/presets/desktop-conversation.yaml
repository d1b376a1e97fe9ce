name: Desktop conversations
files: conversation.json
when: task_question && messages
scenario: task_id
task: task_question
system: model || folder()
outcome: file('result.txt')
# The assistant's text repeats each call as a Python dict.
messages: >-
  map(&(tool_calls && merge(@, {content: remove(content, '(?:\w+: ?)?\{\'name\':.*\}\s*\Z')}) || @), messages)
screenshots: step_*.png
screenshot_is: after
video: recording.*
