// What every page shares: where the user is, the project, the look, and how the server is doing.

const asked = new URLSearchParams(location.search)
const darkness = matchMedia('(prefers-color-scheme: dark)')
let redraw = () => {}

export const state = {
  /** Inside DSH, which gives the theme and the language, and adds the key. */
  embedded: asked.has('embedded'),
  theme: asked.get('theme') ?? localStorage.getItem('kenning.theme') ?? '',
  lang: asked.get('lang') ?? localStorage.getItem('kenning.lang') ?? navigator.language,
  /** A peer name, or '' for every project. */
  project: asked.get('project') ?? sessionStorage.getItem('kenning.project') ?? '',
  /** @type {{name: string, peer: string, mode: string, folders: string[]}[]} */
  projects: [],
  /** @type {Record<string, string>} Each host's label. */
  hosts: {},
  /** @type {'' | 'down' | 'expired'} */
  trouble: '',
  /** Raised to have everything on the page read again. */
  epoch: 0,
  /** The address that is open in a dialog. */
  peek: '',
  notice: '',
}

/** @param {Partial<typeof state>} changes */
export function update(changes) {
  Object.assign(state, changes)
  sessionStorage.setItem('kenning.project', state.project)
  document.documentElement.dataset.theme = isDark() ? 'dark' : 'light'
  document.documentElement.lang = isChinese() ? 'zh-CN' : 'en'
  redraw()
}

/** @param {() => void} listener */
export const onChange = (listener) => void (redraw = listener)
export const refresh = () => update({ epoch: state.epoch + 1 })
export const isDark = () => (state.theme ? state.theme === 'dark' : darkness.matches)
export const isChinese = () => state.lang.toLowerCase().startsWith('zh')
/** The part of a request that names the chosen project. */
export const scope = () => (state.project ? { peer: state.project } : { all_projects: true })
export const project = () => state.projects.find((one) => one.peer === state.project)

/**
 * @param {'theme' | 'lang'} name
 * @param {string} value
 */
export function prefer(name, value) {
  localStorage.setItem(`kenning.${name}`, value)
  update({ [name]: value })
}

/** @param {string} notice shown for a few seconds */
export function tell(notice) {
  update({ notice })
  setTimeout(() => state.notice === notice && update({ notice: '' }), 6000)
}

/** @returns {{page: string, item: string, query: Record<string, string>}} from #/PAGE/ITEM?QUERY */
export function place() {
  const [path, query] = location.hash.slice(2).split(/\?(.*)/s)
  const [page, item = ''] = path.split('/')
  return {
    page,
    item: new URLSearchParams(`_=${item}`).get('_'),
    query: Object.fromEntries(new URLSearchParams(query)),
  }
}

/**
 * @param {string} page
 * @param {string} [item]
 * @param {Record<string, unknown>} [query]
 * @returns {string}
 */
export function href(page, item = '', query = {}) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)))
  return `#/${page}${item && `/${encodeURIComponent(item)}`}${search && `?${search}`}`
}

/** @param {Record<string, unknown>} changes to the query, which make no new entry in the history */
export function amend(changes) {
  const { page, item, query } = place()
  history.replaceState(null, '', href(page, item, { ...query, ...changes }))
  redraw()
}

darkness.addEventListener('change', () => update({}))
addEventListener('message', ({ origin, data }) => {
  if (origin !== location.origin || !data?.kenning) return
  update({ theme: String(data.kenning.theme ?? state.theme), lang: String(data.kenning.lang ?? state.lang) })
})
