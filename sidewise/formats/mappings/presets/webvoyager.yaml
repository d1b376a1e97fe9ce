name: WebVoyager runs
scaffold: webvoyager
files: interact_messages.json
scenario: folder()
system: parent_folder()
task: >-
  remove([?role=='user'] | [0].content[0].text || [0].content,
  '\ANow given a task: | and get the answer\.\s*Observation:.*|\s*Observation:.*')
steps: "[?role=='assistant']"
reasoning: match(content, '\A(?:Thought:)?(.*?)Action:')
action: match(content, 'Action:(.*)')
answer: "[-1].content | match(@, 'Action:\\s*ANSWER[;:]?(.*)')"
screenshots: screenshot*[0-9].png
screenshot_is: before
