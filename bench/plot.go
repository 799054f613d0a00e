package bench

import (
	"bytes"
	"image/color"
	"image/png"
	"math"
	"os"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// A figure is a plot of some curves.
type figure struct {
	Name, Title, X, Y string
	LogX, LogY        bool
	Series            []*series
	ReferenceLine     *referenceLine `json:",omitempty"`
}

// A referenceLine is a line across the plot, for a method that has no X value.
type referenceLine struct {
	Name string
	Y    float64
}

type series struct {
	Name   string
	Points plotter.XYs
}

func (r *run) addPlot(f figure) *figure {
	r.report.Plots = append(r.report.Plots, &f)
	return &f
}

// add extends the curve with that name, which it starts if there is none.
func (f *figure) add(name string, x, y float64) {
	for _, s := range f.Series {
		if s.Name == name {
			s.Points = append(s.Points, plotter.XY{X: x, Y: y})
			return
		}
	}
	f.Series = append(f.Series, &series{name, plotter.XYs{{X: x, Y: y}}})
}

var curveColors = append(slices.Clone(plotutil.DarkColors), color.Black, color.Gray{Y: 140}, color.RGBA{G: 190, B: 200, A: 255})

func (f *figure) draw(path string) error {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = f.Title, f.X, f.Y
	legend := plot.NewLegend()
	legend.Top, legend.Left, legend.Padding = true, true, vg.Points(3)
	p.Add(plotter.NewGrid())
	for i, s := range f.Series {
		line, points, err := plotter.NewLinePoints(s.Points)
		if err != nil {
			return err
		}
		lineColor := curveColors[i%len(curveColors)]
		line.LineStyle = draw.LineStyle{Color: lineColor, Width: vg.Points(1.5)}
		points.GlyphStyle = draw.GlyphStyle{Color: lineColor, Shape: draw.CircleGlyph{}, Radius: vg.Points(2)}
		if len(s.Points) == 1 {
			points.Shape, points.Radius = draw.PyramidGlyph{}, vg.Points(6)
		}
		p.Add(line, points)
		legend.Add(s.Name, points)
	}
	if f.ReferenceLine != nil {
		line := plotter.NewFunction(func(float64) float64 { return f.ReferenceLine.Y })
		line.Dashes = plotutil.Dashes(1)
		p.Add(line)
		margin := (p.Y.Max - f.ReferenceLine.Y) / 20
		p.Y.Min = min(p.Y.Min, f.ReferenceLine.Y-margin)
		p.Y.Max += margin
		legend.Add(f.ReferenceLine.Name, line)
	}
	for axis, log := range map[*plot.Axis]bool{&p.X: f.LogX, &p.Y: f.LogY} {
		if log {
			axis.Min, axis.Max = axis.Min/1.1, axis.Max*1.1
			axis.Scale, axis.Tick.Marker = plot.LogScale{}, plot.TickerFunc(makeLogTicks)
		}
	}

	// The legend is beside the plot, where no curve can cross it.
	const width, height, margin = 15 * vg.Centimeter, 10 * vg.Centimeter, vg.Centimeter
	legendWidth := legend.Rectangle(draw.Canvas{}).Size().X
	image := vgimg.New(width+margin+legendWidth, height)
	p.Draw(draw.Crop(draw.New(image), 0, -margin-legendWidth, 0, 0))
	legend.Draw(draw.Crop(draw.New(image), width+margin/2, 0, 0, -margin))
	var file bytes.Buffer
	if err := png.Encode(&file, image.Image()); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}

// makeLogTicks labels 1, 2 and 5 times the powers of ten.
func makeLogTicks(from, to float64) (ticks []plot.Tick) {
	for power := math.Floor(math.Log10(from)); math.Pow(10, power) <= to; power++ {
		for _, factor := range []float64{1, 2, 5} {
			v := factor * math.Pow(10, power)
			if v >= from && v <= to {
				ticks = append(ticks, plot.Tick{Value: v, Label: strconv.FormatFloat(v, 'f', -1, 32)})
			}
		}
	}
	return ticks
}
