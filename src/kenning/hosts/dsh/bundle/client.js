// The plugin's half in the browser. The panels are ordinary modules, which `proxy.js` serves and this hands DSH's React.

window.__ModuleLoader__.load({
  id: 'kenning-dsh',
  factory: (require) => ({
    inject: ['slots', 'locale'],
    /** @param {any} ctx */
    async apply(ctx) {
      const load = (name) => import(new URL(`kenning/panels/${name}.js`, document.baseURI).href)
      try {
        const dsh = await load('dsh')
        dsh.adopt(ctx, require)
        const panels = await load('index')
        panels.mount()
      } catch (error) {
        console.error('kenning: its panels were skipped.', error) // A throw would stop the whole page.
      }
    },
  }),
})
