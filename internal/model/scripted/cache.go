package scripted

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nestbox/nestbox/agent"
)

// The rules of Anthropic's prompt cache, from its documentation.
const (
	maxMarks = 4
	// lookBack is how many blocks are tried for an entry, from each mark backwards.
	lookBack = 20
	// minCachedTokens is the least that a prefix must have to be cached. It differs by model.
	minCachedTokens = 1024
	entryLifetime   = 5 * time.Minute
)

// promptBlock is one block of a prompt: the tools, or a part of the system prompt or of a message.
type promptBlock struct {
	content string
	marked  bool
}

func checkMarks(prompt []promptBlock) error {
	marks := 0
	for _, block := range prompt {
		if block.marked {
			marks++
		}
	}
	if marks > maxMarks {
		return fmt.Errorf("%d blocks have cache_control, and at most %d may", marks, maxMarks)
	}
	return nil
}

type prefixID [sha256.Size]byte

func (id prefixID) then(content string) prefixID { return sha256.Sum256(append(id[:], content...)) }

// cache is a prompt cache. It counts tokens, and keeps no text.
type cache struct {
	// used holds the time at which each entry was last used, by its prefixID.
	used sync.Map
}

// read counts a prompt that has marks. The caller calls write when the reply begins, which adds its entries.
func (c *cache) read(model string, prompt []promptBlock) (usage agent.Usage, write func()) {
	ids, sizes := make([]prefixID, len(prompt)), make([]int, len(prompt))
	id, size, stored := prefixID{}.then(model), 0, 0
	var entries []prefixID
	for i, block := range prompt {
		id, size = id.then(block.content), size+len(block.content)/bytesPerToken
		ids[i], sizes[i] = id, size
		if !block.marked || size < minCachedTokens {
			continue
		}
		entries, stored = append(entries, id), size
		for at := i; at >= 0 && at > i-lookBack; at-- {
			if used, ok := c.used.Load(ids[at]); ok && time.Since(used.(time.Time)) < entryLifetime {
				entries, usage.CachedTokens = append(entries, ids[at]), sizes[at]
				break
			}
		}
	}
	if slices.ContainsFunc(prompt, func(block promptBlock) bool { return block.marked }) {
		usage.PromptTokens, usage.CacheWriteTokens = size, stored-usage.CachedTokens
	}
	return usage, func() {
		for _, entry := range entries {
			c.used.Store(entry, time.Now())
		}
	}
}
