package workspace

import (
	"math"

	"github.com/nestbox/nestbox/internal/workspace/ignore"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// rulesFile is the one entry of a tree that stores ignore rules. They are in a tree since the store keeps only those.
const rulesFile = "ignore-rules"

// LoadRules returns the ignore rules that StoreRules has put in a tree.
func LoadRules(store *snapshot.Store, tree snapshot.Hash) (*ignore.Rules, error) {
	return ignore.Decode([]byte(store.Finder(tree).Text(rulesFile, math.MaxInt64)))
}

// StoreRules returns a tree from which LoadRules gets the rules again.
func StoreRules(store *snapshot.Store, rules *ignore.Rules) (snapshot.Hash, error) {
	data := rules.Encode()
	hash, err := store.PutBytes(data)
	if err != nil {
		return hash, err
	}
	entry := snapshot.Entry{Kind: snapshot.File, Mode: 0o644, Size: int64(len(data)), Hash: hash}
	return store.PutTree([]snapshot.Named{{Name: rulesFile, Entry: entry}})
}
