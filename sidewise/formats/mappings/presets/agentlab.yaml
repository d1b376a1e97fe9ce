name: AgentLab exports
scaffold: agentlab
when: goal && summary_info && type(steps) == 'array'
scenario: task
task: goal
system: agent
outcome: summary_info.cum_reward
steps: steps
reasoning: reasoning
action: action
screenshot: screenshot_path
screenshot_is: before
