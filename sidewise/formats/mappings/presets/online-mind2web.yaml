name: Online-Mind2Web results
scaffold: online-mind2web
files: result.json
when: task && type(action_history) == 'array'
scenario: task_id
system: parent_folder()
task: task
action: action_history
reasoning: thoughts
answer: final_result_response
screenshots: trajectory/*
screenshot_is: after
