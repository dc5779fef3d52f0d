// Studio's frame: the navigation, the project, the state of the server, and the page that the address names.

import { call, enter } from './api.js'
import { Home } from './pages/home.js'
import { Journal } from './pages/journal.js'
import { Library } from './pages/library.js'
import { Memories } from './pages/memories.js'
import { Recall } from './pages/recall.js'
import { Sessions } from './pages/sessions.js'
import { Settings } from './pages/settings.js'
import { Icon } from './parts/icons.js'
import { Peek } from './parts/peek.js'
import { Failure } from './parts/ui.js'
import { href, isChinese, isDark, onChange, place, prefer, state, update } from './state.js'
import { html, render, useEffect, useErrorBoundary, useLayoutEffect, useState } from './view.js'
import { t } from './words.js'

const pages = () => ({
  '': { Page: Home, icon: 'home', label: t('Home') },
  memories: { Page: Memories, icon: 'note', label: t('Memories') },
  sessions: { Page: Sessions, icon: 'talk', label: t('Sessions') },
  journal: { Page: Journal, icon: 'calendar', label: t('Journal') },
  recall: { Page: Recall, icon: 'target', label: t('Recall') },
  library: { Page: Library, icon: 'book', label: t('Library') },
  settings: { Page: Settings, icon: 'sliders', label: t('Settings') },
})

function App() {
  const [, redraw] = useState(0)
  const { page, item, query } = place()
  const { Page, label } = Object.hasOwn(pages(), page) ? pages()[page] : pages()['']
  useLayoutEffect(() => onChange(() => redraw((n) => n + 1)), [])
  useEffect(() => void (document.title = `${label} · Kenning`), [label])
  useEffect(() => void readProjects().catch(() => {}), [state.epoch])
  return html`
    <button class="skip" onClick=${() => document.querySelector('main').focus()}>${t('Skip to the page')}</button>
    <${Sidebar} page=${page} />
    <main tabindex="-1">
      <${Trouble} />
      <${Guarded} key=${page}><${Page} item=${item} query=${query} /><//>
    </main>
    ${state.peek && html`<${Peek} key=${state.peek} uri=${state.peek} />`}
    <div class="toast" role="status">${state.notice}</div>
  `
}

async function readProjects() {
  const { projects, hosts } = await call('projects')
  update({ projects, hosts, project: projects.some((one) => one.peer === state.project) ? state.project : '' })
}

/** @param {{page: string}} props */
function Sidebar({ page }) {
  const shared = (name) => state.projects.filter((one) => one.name === name).length > 1
  const choose = (event) => {
    update({ project: event.target.value })
    if (place().item) location.hash = href(page)
  }
  return html`<header class="sidebar">
    ${!state.embedded && html`<a class="brand" href="#/"><img src="icon.svg" alt="" />Kenning</a>`}
    <select aria-label=${t('Project')} value=${state.project} onChange=${choose}>
      <option value="">${t('All projects')}</option>
      ${state.projects.map((one) => html`<option value=${one.peer}>${shared(one.name) ? one.peer : one.name}</option>`)}
    </select>
    <nav aria-label=${t('Pages')}>
      ${Object.entries(pages()).map(
        ([name, { icon, label }]) =>
          html`<a href=${href(name)} aria-current=${name === page ? 'page' : undefined} title=${label}>
            <${Icon} name=${icon} /><span>${label}</span>
          </a>`,
      )}
    </nav>
    ${
      !state.embedded &&
      html`<div class="looks">
        <button
          class="quiet"
          aria-label=${t('Dark theme')}
          aria-pressed=${isDark()}
          onClick=${() => prefer('theme', isDark() ? 'light' : 'dark')}
        >
          <${Icon} name=${isDark() ? 'moon' : 'sun'} />
        </button>
        <button class="quiet" onClick=${() => prefer('lang', isChinese() ? 'en' : 'zh')}>
          ${isChinese() ? 'English' : '中文'}
        </button>
      </div>`
    }
  </header>`
}

function Trouble() {
  if (!state.trouble) return null
  const isDown = state.trouble === 'down'
  const command = html`<code>kenning ${state.embedded ? 'doctor' : 'studio'}</code>`
  return html`<div class="banner" role="alert">
    <strong>${isDown ? t('Kenning is not answering.') : t('This link has expired.')}</strong>
    ${state.embedded && !isDown ? t('Reload DSH to sign in again.') : html`<span>${t('In a terminal, run')} ${command}</span>`}
    <span>${t('What you have typed is kept.')}</span>
  </div>`
}

function Guarded({ children }) {
  const [error, retry] = useErrorBoundary((caught) => reportError(caught))
  return error ? html`<${Failure} error=${error} retry=${retry} />` : children
}

addEventListener('hashchange', () => {
  scrollTo(0, 0)
  update({ peek: '' })
  enter()
})
addEventListener('keydown', (event) => {
  const box = document.querySelector('main input[type=search]')
  if (event.key !== '/' || !box || event.target.closest('input, textarea, select, dialog')) return
  event.preventDefault()
  box.focus()
})
update({})
await enter()
render(html`<${App} />`, document.body)
