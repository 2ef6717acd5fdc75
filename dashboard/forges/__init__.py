"""GitHub, GitLab and Gitea: their webhooks, statuses and comments."""
