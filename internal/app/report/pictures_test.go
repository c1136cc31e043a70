package report

import (
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

func TestThePageHoldsOnlyStoredPictures(t *testing.T) {
	store := journal.Images(t.TempDir())
	stored, err := store.Save(agent.Image{MediaType: "image/png", Data: []byte("abc")})
	check(t, err)
	markup := agent.Image{MediaType: "image/svg+xml", SHA256: stored.SHA256, Width: 3, Height: 4, Data: []byte("<svg>")}
	page := read(t, &journal.RunStart{}, &journal.TurnStart{Task: "look", Images: []agent.Image{stored, markup}})
	page.AddPictures(store)
	html := render(t, page)
	if strings.Count(html, "<img") != 1 || !strings.Contains(html, `src="data:image/png;base64,YWJj"`) ||
		!strings.Contains(html, "3x4 pixels, which this page does not have") {
		t.Errorf("the page is %s", html)
	}
}
