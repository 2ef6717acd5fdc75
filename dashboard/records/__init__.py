"""What pages export and the API answers, as flat records."""
