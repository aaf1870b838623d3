"""What is kept: the events, what is counted from them, pictures, and what people did."""
