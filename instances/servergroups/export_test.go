package servergroups

// TurnsTaken counts the state that the package holds.
func TurnsTaken() (n int) {
	for range taken.Range {
		n++
	}
	return n
}
