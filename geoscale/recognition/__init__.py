"""Finding known objects in cluttered scans."""
