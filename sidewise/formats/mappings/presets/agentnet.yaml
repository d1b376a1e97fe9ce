name: AgentNet runs
scaffold: agentnet
when: task_id && (user_task_description && steps[0].image || instruction && traj[0].value.code)
scenario: task_id
task: user_task_description || instruction
steps: steps || traj
reasoning: inner_monologue.thought || value.thought
action: action || value.code
screenshot: image
screenshot_folder: images
screenshot_is: before
clicks: fractions
