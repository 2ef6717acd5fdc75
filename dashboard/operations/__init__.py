"""What an operator needs: doctor, metrics, logs, backups and retention."""
