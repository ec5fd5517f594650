package health

// failuresInARow is how often an external check must fail before that counts.
const failuresInARow = 3

// Verdict is what someone outside the sites says of a region.
type Verdict int

// The verdicts.
const (
	// NoVerdict is for a check that has itself failed.
	NoVerdict Verdict = iota
	Reachable
	Unreachable
)

// ExternalCheck sums up the verdicts on one region. The zero value has had none.
type ExternalCheck struct {
	// Result is NoVerdict until the verdicts have shown something.
	Result   Verdict
	failures int
}

// After returns the sum with one more verdict.
func (c ExternalCheck) After(v Verdict) ExternalCheck {
	switch {
	case v == Reachable:
		return ExternalCheck{Result: Reachable}
	case v == NoVerdict:
		return ExternalCheck{Result: c.Result}
	case c.failures+1 >= failuresInARow:
		return ExternalCheck{Result: Unreachable}
	}
	return ExternalCheck{Result: c.Result, failures: c.failures + 1}
}
