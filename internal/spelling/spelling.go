// Package spelling finds what a misspelt name was meant to be.
package spelling

import "strings"

// Nearest returns the candidate that name is most likely a slip for, or "".
func Nearest(name string, candidates []string) string {
	best, limit := "", max(2, len(name)/3)
	name = strings.ToLower(name)
	for _, c := range candidates {
		if len(name)-len(c) > limit || len(c)-len(name) > limit {
			continue
		}
		if d := editDistance(name, strings.ToLower(c)); d <= limit {
			best, limit = c, d-1
		}
	}
	return best
}

// editDistance is Levenshtein's, in bytes.
func editDistance(a, b string) int {
	row := make([]int, 0, 64) // A constant size keeps it off the heap, for all but very long names.
	for j := range len(b) + 1 {
		row = append(row, j)
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
