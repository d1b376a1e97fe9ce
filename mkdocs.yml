site_name: Sidewise
site_description: Compare AI agents side by side, and get Elo leaderboards whose error bars hold.
site_dir: build/manual
theme:
  font: false # so that the site fetches nothing from elsewhere
  features: [navigation.sections, content.code.copy]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: indigo }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: indigo }
markdown_extensions:
  - toc: { permalink: true, toc_depth: 3 }
  - pymdownx.superfences
nav:
  - index.md
  - tutorial.md
  - Guides:
      - importing.md
      - agent-runs.md
      - what-is-shown.md
      - judging-page.md
      - studies.md
      - comparing.md
      - team.md
      - saving-time.md
      - changing.md
      - recruiting.md
      - publishing.md
      - step-labels.md
      - model-judges.md
      - guard.md
      - rating-files.md
      - api.md
      - deploying.md
      - operations.md
  - methods.md
  - Reference:
      - reference/index.md
      - reference/commands.md
      - reference/python.md
      - reference/routes.md
      - reference/results.md
      - reference/importing.md
      - reference/statistics.md
      - reference/judgment-files.md
      - reference/publications.md
      - reference/tables.md
      - reference/run-formats.md
      - reference/mappings.md
      - reference/shown.md
      - reference/limits.md
      - reference/viewer.md
      - reference/collecting.md
      - reference/edits.md
      - reference/models.md
      - reference/actions.md
      - reference/settings.md
      - reference/servers.md
      - reference/security.md
  - architecture.md
