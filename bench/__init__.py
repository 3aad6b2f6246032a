"""uroce beside the sockets and shared memory that people would use instead."""
