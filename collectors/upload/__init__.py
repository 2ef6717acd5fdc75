"""`check --upload`: reports that a team's own CI made, sent to a dashboard to be judged there."""
