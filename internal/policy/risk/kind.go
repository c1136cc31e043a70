package risk

import "slices"

// maxFindings bounds the kinds of risk that one answer of a person can allow.
const maxFindings = 16

// finding is one kind of risk in a script, such as "rm deletes folders recursively". A kind names no operand. It is
// empty for a risk that a person must judge each time.
type finding struct {
	tier Tier
	kind string
}

// Kinds returns every kind of risk above a tier that the script has. It returns none if a person must judge one of them
// each time: what is forbidden but for the allowlist, a double confirmation, and what could not be worked out.
func (r Rating) Kinds(above Tier) (kinds []string) {
	for _, f := range r.findings {
		switch {
		case f.tier <= above:
		case f.kind == "":
			return nil
		case !slices.Contains(kinds, f.kind):
			kinds = append(kinds, f.kind)
		}
	}
	return kinds
}

// raise notes a risk whose reason is its kind.
func (r *rater) raise(tier Tier, reason string) { r.raiseAs(tier, reason, reason) }

// raiseAlone notes a high risk that is of no kind.
func (r *rater) raiseAlone(reason string) { r.raiseAs(High, reason, "") }

func (r *rater) raiseAs(tier Tier, reason, kind string) {
	if tier > r.rating.Tier {
		r.rating.Tier, r.rating.Reasons = tier, nil
	}
	if have := r.rating.Reasons; tier == r.rating.Tier && len(have) < maxReasons && !slices.Contains(have, reason) {
		r.rating.Reasons = append(r.rating.Reasons, reason)
	}
	f := finding{tier, kind}
	if tier == Forbidden || len(r.rating.findings) >= maxFindings && !slices.Contains(r.rating.findings, f) {
		f.kind = ""
	}
	if !slices.Contains(r.rating.findings, f) {
		r.rating.findings = append(r.rating.findings, f)
	}
}
