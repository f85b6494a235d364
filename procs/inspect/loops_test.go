package inspect

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLoopBodies(t *testing.T) {
	for want, loops := range map[Body][]string{
		Waits: {
			"while not os.path.exists(flag):| time.sleep(1)|train()",
			"while True:| if q.ready():|  break| log.info(|  'a (',|  x=f())| await asyncio.sleep(1)  # step(",
			"while not stop.wait(1):| print('x = y()')",
		},
		Asks: {
			"while True:| reply = client.describe_job(x)| if reply == 'DONE':|  break| sleep(1)",
			"while n < 1:| waited += 1| delay = min(2 * delay, 60)| sleep(delay)",
			"while True:| try:|  data = fetch()|  break| except OSError:|  reset()|  sleep(1)",
			"while True:| try:|  return q.get(timeout=1)| except Empty:|  continue",
		},
		Works: {
			"while not done:| obs, r, done = env.step(a)| sleep(0.1)",
			"while not done:| done = play()",
			"while sim.step():| sleep(0.1)",
			"while True:| robot.move()| sleep(0.1)",
			"while url:| rows += page(url)| sleep(1)",
			"while True:| yield frame",
			"while True:| try:|  use(next(it))| except StopIteration:|  break",
			"while True:| try:|  x = pull()|  if x is None:|   break| except OSError:|  pass",
		},
	} {
		for _, text := range loops {
			require.Equal(t, want, readLoop(strings.Split(text, "|")).body, text)
		}
	}
}

func TestASleepBeforeContinueSkipsTheWork(t *testing.T) {
	lines := strings.Split("while True:| if not rows:|  sleep(1)|  continue| train(rows)| sleep(1)", "|")
	require.Equal(t, []Body{Asks, Works}, []Body{loopAround(lines, 2).body, loopAround(lines, 5).body})
}
