//go:build !cgo || nofaiss

package main

import (
	"context"
	"fmt"

	"github.com/lotusfilter/lotusfilter"
)

func getFAISSVersion() string { return "none" }

func newNoFAISSError(path string) error {
	return fmt.Errorf("%s is a FAISS index, but lotusfilter was built without FAISS; see docs/install.md", path)
}

func buildTableFromFAISS(_ context.Context, path string, _ lotusfilter.Config) (artifact, error) {
	return nil, newNoFAISSError(path)
}

func (*indexFlags) openFAISS(_ context.Context, path string, _ lotusfilter.Config) (index, error) {
	return nil, newNoFAISSError(path)
}

func (*indexFlags) openWrapped(path string) (index, error) { return nil, newNoFAISSError(path) }
