"""Known failures: recording failed tries by kind, finding and writing their fixes, and listing them."""
