package report

import (
	"encoding/base64"
	"fmt"
	"html/template"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

// pictureRoom is the bytes of the page that pictures may take.
const pictureRoom = 16 << 20

// Picture is one that came with a task, or that a command showed its model.
type Picture struct {
	Width, Height int
	// Source is a data URL. It is empty if the page does not hold the picture.
	Source template.URL

	name agent.Image
}

func (r *reader) addPictures(names []agent.Image) (pictures []*Picture) {
	for _, name := range names {
		if r.admit() {
			pictures = append(pictures, &Picture{Width: name.Width, Height: name.Height, name: name})
		}
	}
	r.pictures = append(r.pictures, pictures...)
	return pictures
}

// AddPictures puts the pictures themselves on the page, as far as they are stored and fit.
func (p *Page) AddPictures(store journal.Images) {
	room, leftOut := pictureRoom, 0
	for _, picture := range p.pictures {
		if room <= 0 {
			leftOut++
			continue
		}
		// Load takes only the two media types, so nothing of a journal's own goes into the URL.
		if image, err := store.Load(picture.name); err == nil {
			url := "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
			picture.Source, room = template.URL(url), room-len(url)
		}
	}
	if leftOut > 0 {
		p.Notes = append(p.Notes,
			fmt.Sprintf("The page is large, so it leaves out the last %d of its pictures.", leftOut))
	}
}
