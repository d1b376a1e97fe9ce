"""Bradley-Terry leaderboards and their intervals. `sidewise.reports.boards` puts these parts together."""
