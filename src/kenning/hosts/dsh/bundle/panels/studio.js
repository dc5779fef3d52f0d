// Studio in DSH's main area, in DSH's theme and language.

import { BASE, call, folderAt, start, useRoute } from './api.js'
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

/** @returns {Promise<string>} that of the conversation that the user came from; empty is every project */
async function project() {
  const { cwd } =
    Object.values(ctx.get('sessions').list.getSnapshot().byId).find((one) => one.retainedBy.mainView) ?? {}
  return (await call('projects', { folder: await folderAt(cwd) })).current
}

/** Once it has loaded the frame stays, whatever becomes of the server, and so does an edit that is half typed in it. */
export function Studio() {
  const { data, error } = useRoute('progress', { body: { session: '' }, seconds: 5 }) // The cheapest sign of life.
  const [src, setSrc] = React.useState()
  const frame = React.useRef(null)
  const tell = () => frame.current?.contentWindow.postMessage({ kenning: look() }, '/')
  React.useEffect(() => {
    const page = wanted
    wanted = ''
    start()
      .then(project)
      .catch(() => '')
      .then((peer) => setSrc(`${BASE}studio/?${new URLSearchParams({ embedded: 1, ...look(), project: peer })}${page}`))
    const stops = ['theme/change', 'locale/change'].map((event) => ctx.on(event, tell))
    return () => stops.forEach((stop) => stop())
  }, [])
  return h(
    'div',
    { className: 'kn kn-studio' },
    src && h(Trouble, { error }),
    src && data && h('iframe', { ref: frame, src, title: t('studio'), onLoad: tell }),
  )
}
