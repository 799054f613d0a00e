package main

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress draws a bar for each stage on a terminal, and nothing in a pipe.
var progress progressDisplay

type progressDisplay struct {
	stage string
	bar   *progressbar.ProgressBar
}

func (p *progressDisplay) update(stage string, fraction float64) {
	const steps = 1000
	if stage != p.stage {
		p.clear()
		p.stage = stage
		if term.IsTerminal(int(os.Stderr.Fd())) {
			p.bar = progressbar.NewOptions(steps,
				progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(stage),
				progressbar.OptionSetPredictTime(true), progressbar.OptionSetRenderBlankState(true),
				progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		}
	}
	if p.bar != nil {
		_ = p.bar.Set(min(int(fraction*steps), steps-1)) // A bar that cannot be drawn is not an error.
	}
}

func (p *progressDisplay) clear() {
	if p.bar != nil {
		_ = p.bar.Finish()
		p.bar = nil
	}
}
