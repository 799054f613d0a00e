// Command rulesfigure draws what each rule selects among points in the plane:
//
//	go run ./bench/cmd/rulesfigure > docs/img/rules.png
package main

import (
	"context"
	"image/color"
	"log"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	rng, query := oracle.Rand(7), []float32{0, 0}
	var points [][]float32
	for _, center := range oracle.Gaussian(rng, query, 1, 45) {
		points = append(points, oracle.Gaussian(rng, center, 0.035, 1+rng.IntN(7))...)
	}
	t, err := table.Build(context.Background(), points, table.Config{Epsilon: 0.1, Neighbors: table.Neighbors(100)})
	if err != nil {
		return err
	}
	ids, distances := oracle.Nearest(oracle.L2, points, query, 100)

	image := vgimg.New(35*vg.Centimeter, 7.5*vg.Centimeter)
	tiles := draw.Tiles{Rows: 1, Cols: 5, PadX: vg.Centimeter / 2}
	for i, panel := range []struct {
		title string
		rule  filter.Rule
	}{
		{"Plain search", filter.Adaptive(0)},
		{"Balanced(1), the default", filter.Balanced(1)},
		{"Distinct(1)", filter.Distinct(1)},
		{"Cutoff, ε = 0.1", filter.Cutoff()},
		{"Adaptive(0.5)", filter.Adaptive(0.5)},
	} {
		keep, _, err := filter.Select(nil, t, ids, distances, filter.Options{K: 6, Rule: panel.rule})
		if err != nil {
			return err
		}
		p := plot.New()
		p.Title.Text = panel.title
		p.HideAxes()
		p.Add(newScatter(points, color.Gray{Y: 180}, 2, draw.CircleGlyph{}),
			newScatter(oracle.Gather(points, oracle.Gather(ids, keep)), color.RGBA{R: 215, G: 50, B: 40, A: 255}, 3.5, draw.CircleGlyph{}),
			newScatter([][]float32{query}, color.Black, 6, draw.PlusGlyph{}))
		p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = -1.6, 1.6, -1.6, 1.6
		p.Draw(tiles.At(draw.New(image), i, 0))
	}
	_, err = vgimg.PngCanvas{Canvas: image}.WriteTo(os.Stdout)
	return err
}

func newScatter(points [][]float32, c color.Color, radius vg.Length, shape draw.GlyphDrawer) *plotter.Scatter {
	s := &plotter.Scatter{GlyphStyle: draw.GlyphStyle{Color: c, Radius: radius, Shape: shape}}
	for _, p := range points {
		s.XYs = append(s.XYs, plotter.XY{X: float64(p[0]), Y: float64(p[1])})
	}
	return s
}
