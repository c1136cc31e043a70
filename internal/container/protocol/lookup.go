package protocol

// LookUp asks a guest that still waits for its Exec which of the programs are on a PATH. The answer is a LookUp too,
// with the Names that are.
type LookUp struct {
	Path  Raw `json:",omitempty"`
	Names []string
}

// Kind implements Message.
func (LookUp) Kind() Kind { return KindLookUp }
