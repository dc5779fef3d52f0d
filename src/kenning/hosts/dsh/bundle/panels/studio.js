// Studio in DSH's main area, in DSH's theme and language.

import { BASE, start, useRoute } from './api.js'
import { ctx, h, language, React, t } from './dsh.js'
import { Trouble } from './parts.js'

export const PANEL = 'kenning'
/** The page that Studio opens at next. */
let wanted = ''

/** @param {string} page one of Studio's, such as `/memories` */
export function openStudio(page) {
  wanted = `#${page}`
  ctx.get('layout').selectPanel(PANEL)
}

/** @returns {{theme: string, lang: string}} */
function look() {
  const theme = ctx.get('theme')?.getTheme().active.colorScheme ?? 'light'
  return { theme, lang: language().startsWith('zh') ? 'zh' : 'en' }
}

/** Once it has loaded the frame stays, whatever becomes of the server, and so does an edit that is half typed in it. */
export function Studio() {
  const { data, error } = useRoute('progress', { body: { session: '' }, seconds: 5 }) // The cheapest sign of life.
  const [started, setStarted] = React.useState(false)
  const [src] = React.useState(
    () => new URL(`studio/?${new URLSearchParams({ embedded: 1, ...look() })}${wanted}`, BASE),
  )
  const frame = React.useRef(null)
  const tell = () => frame.current?.contentWindow.postMessage({ kenning: look() }, '/')
  React.useEffect(() => {
    wanted = ''
    const ready = () => setStarted(true)
    start().then(ready, ready)
    const stops = ['theme/change', 'locale/change'].map((event) => ctx.on(event, tell))
    return () => stops.forEach((stop) => stop())
  }, [])
  return h(
    'div',
    { className: 'kn kn-studio' },
    started && h(Trouble, { error }),
    data && h('iframe', { ref: frame, src: src.href, title: t('studio'), onLoad: tell }),
  )
}
