"""Speed, memory and accuracy. docs/performance.md and docs/accuracy.md say how to run them."""
