// Package typo guesses which word a user meant.
package typo

// Closest returns the candidate that word is most likely a slip of the keyboard for.
func Closest(word string, candidates []string) (closest string, ok bool) {
	best := min(len(word)/6, 2) + 2
	for _, candidate := range candidates {
		if len(word) >= len(candidate)+best {
			continue
		}
		if d := editDistance(word, candidate); d < best {
			best, closest, ok = d, candidate, true
		}
	}
	return closest, ok
}

// editDistance counts letters added, dropped, changed or swapped with the next.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
