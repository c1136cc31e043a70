package config

import "github.com/nestbox/nestbox/internal/container"

func parseUser(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	return text, container.CheckUser(text)
}
