"""What has moved, come and gone in a place between two scans."""
